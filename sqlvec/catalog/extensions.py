"""The extensions that are built in, and which types, functions and operators belong to each.

They all work whether or not CREATE EXTENSION was run. Whose they are matters to what is shown:
PostgreSQL finds them only in the extension's schema, once it is installed.
"""

from sqlvec.catalog.builtin_types import EXTENSION_TYPES, element_of
from sqlvec.types.base import Type
from sqlvec.types.index_methods import VECTOR_METHODS
from sqlvec.types.registry import Function

# With their versions and descriptions.
EXTENSIONS = {
    "vector": ("0.8.1", "vector data type and ivfflat and hnsw access methods"),
    "pg_trgm": ("1.6", "text similarity measurement and index searching based on trigrams"),
    "uuid-ossp": ("1.1", "generate universally unique identifiers (UUIDs)"),
    "pgcrypto": ("1.4", "cryptographic functions"),
    "btree_gin": ("1.3", "support for indexing common datatypes in GIN"),
    "btree_gist": ("1.8", "support for indexing common datatypes in GiST"),
}

# The functions and operators of each that have no vector in their signature.
_NAMES = {
    "vector": "hamming_distance jaccard_distance <~> <%>",
    "pg_trgm": """similarity word_similarity strict_word_similarity show_trgm show_limit set_limit
        % <% %> <<% %>> <-> <<-> <->> <<<-> <->>>""",
    "uuid-ossp": """uuid_generate_v3 uuid_generate_v4 uuid_generate_v5 uuid_nil uuid_ns_dns
        uuid_ns_oid uuid_ns_url uuid_ns_x500""",
    "pgcrypto": "digest hmac gen_random_bytes",
}
EXTENSION_OF_NAME = {name: owner for owner, names in _NAMES.items() for name in names.split()}


def extension_of_type(type: Type) -> str | None:
    element = element_of(type)
    return "vector" if element.name in EXTENSION_TYPES and element.category == "U" else None


def extension_of_function(function: Function) -> str | None:
    if any(map(extension_of_type, (*function.parameters, function.result))):
        return "vector"
    if function.name in ("%", "<->") and function.parameters[0].name != "text":
        return None
    return EXTENSION_OF_NAME.get(function.name)


def extension_of_class(method: str, name: str | None) -> str | None:
    """Return the extension that an operator class belongs to."""
    if method in VECTOR_METHODS:
        return "vector"
    if name == "scalar_ops":
        return f"btree_{method}"
    return "pg_trgm" if name and name.endswith("_trgm_ops") else None
