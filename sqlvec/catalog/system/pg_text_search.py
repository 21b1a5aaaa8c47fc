"""The catalogs of text search, which is all built in."""

from sqlvec.catalog.names import Names
from sqlvec.catalog.system.builtins import DICTIONARIES, SIMPLE_DICTIONARY
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.token_types import PARSER, TOKEN_TYPES
from sqlvec.types.text_search import CONFIGURATIONS

_SIMPLE, _SNOWBALL = 3727, 13269
_STEMMED = ("asciiword", "word", "hword_part", "hword_asciipart", "asciihword", "hword")
_UNINDEXED = ("blank", "tag", "protocol", "entity")

relation(
    "pg_ts_parser",
    3601,
    """oid:oid prsname prsnamespace:oid=11 prsstart:regproc prstoken:regproc prsend:regproc
    prsheadline:regproc prslextype:regproc""",
)(lambda _: [{"oid": PARSER, "prsname": "default"}])
relation(
    "pg_ts_template",
    3764,
    "oid:oid tmplname tmplnamespace:oid=11 tmplinit:regproc tmpllexize:regproc",
)(lambda _: [{"oid": _SIMPLE, "tmplname": "simple"}, {"oid": _SNOWBALL, "tmplname": "snowball"}])


@relation("pg_ts_config", 3602, "oid:oid cfgname cfgnamespace:oid=11 cfgowner:oid=10 cfgparser:oid")
def _configurations(names: Names) -> Rows:
    for oid, found in CONFIGURATIONS.items():
        yield {"oid": oid, "cfgname": found.name, "cfgparser": PARSER}


@relation(
    "pg_ts_dict",
    3600,
    "oid:oid dictname dictnamespace:oid=11 dictowner:oid=10 dicttemplate:oid dictinitoption:text",
)
def _dictionaries(names: Names) -> Rows:
    for oid, name in DICTIONARIES.items():
        template = _SIMPLE if oid == SIMPLE_DICTIONARY else _SNOWBALL
        yield {"oid": oid, "dictname": name, "dicttemplate": template}


@relation("pg_ts_config_map", 3603, "mapcfg:oid maptokentype:int4 mapseqno:int4=1 mapdict:oid")
def _mappings(names: Names) -> Rows:
    by_name = {name: oid for oid, name in DICTIONARIES.items()}
    for oid, found in CONFIGURATIONS.items():
        stemmer = by_name.get(f"{found.name}_stem", SIMPLE_DICTIONARY)
        for number, token in enumerate(TOKEN_TYPES, 1):
            if token not in _UNINDEXED:
                dictionary = stemmer if token in _STEMMED else SIMPLE_DICTIONARY
                yield {"mapcfg": oid, "maptokentype": number, "mapdict": dictionary}
