"""PostgreSQL with pgvector, in one file and one `pip install`."""

import os

# In a checkout, storage/, index/ and repl/ lie beside this package instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "storage")):
    __path__.append(os.path.dirname(__path__[0]))

from sqlvec.errors import Error as Error
