"""Full-text search: tsvector, tsquery and regconfig."""

from sqlvec.types.text_search import functions, headlines, rank_functions  # noqa: F401
from sqlvec.types.text_search.configurations import CONFIGURATIONS, REGCONFIG
from sqlvec.types.text_search.tsquery import TSQUERY
from sqlvec.types.text_search.tsvector import TSVECTOR

__all__ = ["CONFIGURATIONS", "REGCONFIG", "TSQUERY", "TSVECTOR"]
