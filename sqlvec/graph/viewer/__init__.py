"""A page that draws the graph, and the server on loopback behind it."""

from sqlvec.graph.viewer.server import Viewer as Viewer
from sqlvec.graph.viewer.server import view as view
