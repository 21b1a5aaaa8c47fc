"""A knowledge graph in ordinary tables: ingest documents, walk it, and retrieve across hops."""

from sqlvec.graph.editing import add_edges as add_edges
from sqlvec.graph.editing import add_entities as add_entities
from sqlvec.graph.extraction import Entity as Entity
from sqlvec.graph.extraction import Extraction as Extraction
from sqlvec.graph.extraction import Relation as Relation
from sqlvec.graph.extraction import extract as extract
from sqlvec.graph.ingestion import Ingested as Ingested
from sqlvec.graph.ingestion import ingest as ingest
from sqlvec.graph.ingestion import ingest_async as ingest_async
from sqlvec.graph.ingestion import remove as remove
from sqlvec.graph.queries import Edge as Edge
from sqlvec.graph.queries import Match as Match
from sqlvec.graph.queries import Node as Node
from sqlvec.graph.queries import Passage as Passage
from sqlvec.graph.queries import Subgraph as Subgraph
from sqlvec.graph.queries import find as find
from sqlvec.graph.queries import passages as passages
from sqlvec.graph.queries import subgraph as subgraph
from sqlvec.graph.queries import traverse as traverse
from sqlvec.graph.readers import Document as Document
from sqlvec.graph.readers import Failure as Failure
from sqlvec.graph.retrieval import Hit as Hit
from sqlvec.graph.retrieval import Step as Step
from sqlvec.graph.retrieval import retrieve as retrieve
from sqlvec.graph.schema import create as create
