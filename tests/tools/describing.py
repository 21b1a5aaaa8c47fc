"""psql's backslash commands, each with and without a plus."""

import re
import subprocess

from tests.tools.databases import assert_same

# Two spaces part one command from the next.
OF_THE_APPLICATION = r"""
    \d  \d tenants  \d documents  \d chunks  \d "Audit Log"."Events"  \d "Audit Log".alike
    \d nothing  \d published  \d near  \d centres  \d later  \d ticket  \d chunks_id_seq
    \d recent  \d by_half  \d by_signs  \d documents_pkey  \d chunks_embedding_idx  \da
    \dAc hnsw  \dAf hnsw  \dc  \dconfig work_mem  \dd  \dD  \ddp  \dE  \des  \det  \deu  \dew
    \df slug  \df match_chunks  \df in_state  \df halves  \dfn slug  \dfp  \dft  \dg  \di  \dl
    \dm  \dn  \dp  \dP  \dPi  \dPt  \drg  \dRp  \dRs  \ds  \dt  \dt "Audit Log".*  \dT
    \df stamp  \df tidy  \sf stamp  \sf tidy
    \dT status  \du  \dv  \dX  \dy  \sf slug  \sf match_chunks(vector,float,int)  \sv near
    \sv published  \z
"""
# These show what is built in, or the server itself, which differ. They must only succeed.
OF_THE_SERVER = r"""
    \dA  \dAo hnsw  \dAp hnsw  \db  \dC vector  \df  \df cosine_distance  \dfa avg  \dfw rank
    \dF english  \dFd  \dFp  \dFt  \dL  \do <=>  \drds  \dtS pg_class  \dx  \l
    \d documents_title  \dO  \dS  \dfS  \doS  \dTS  \dconfig  \d pg_class
"""


def script(commands):
    plain = re.split(r"\s{2,}", commands.strip())
    parts = (command.partition(" ") for command in plain)
    return "".join(f"{word} {pattern}\n{word}+ {pattern}\n" for word, _, pattern in parts)


def output(psql, url, commands):
    done = subprocess.run(
        [psql, "-XAa", url],
        input=script(commands),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=True,
    )
    assert "ERROR:" not in done.stdout, done.stdout[done.stdout.find("ERROR:") - 200 :][:600]
    return re.sub(r"\|\d+ (bytes|kB|MB)\b", "|size", done.stdout)


def check(psql, postgres, sqlvec):
    expected, actual = (output(psql, url, OF_THE_APPLICATION) for url in (postgres, sqlvec))
    assert "hnsw (embedding vector_cosine_ops)" in actual
    assert_same(expected, actual, psql)
    output(psql, sqlvec, OF_THE_SERVER)
