"""Speed against recall."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.targets import RECALL

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_STYLES = {
    "sqlvec-hnsw": ("#d55e00", "o-"),
    "sqlvec-ivf": ("#d55e00", "s--"),
    "faiss-hnsw": ("#0072b2", "o-"),
    "faiss-ivf": ("#0072b2", "s--"),
    "hnswlib": ("#56b4e9", "^-"),
    "symphonyqg": ("#009e73", "D-"),
    "zvec": ("#cc79a7", "v-"),
    "lancedb": ("#e69f00", "P-"),
    "pgvector": ("#555555", "X-"),
}
_LEAST_RECALL = 0.85


def draw(curves, title, path):
    """`curves` has each engine's points of (recall, queries a second)."""
    figure = Figure((8, 4.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        colour, style = _STYLES.get(name, (None, "o-"))
        width = 2.6 if name.startswith("sqlvec") else 1.3
        recalls, rates = zip(*sorted(points), strict=True)
        axes.plot(recalls, rates, style, color=colour, linewidth=width, markersize=4, label=name)
    axes.axvline(RECALL, color="0.6", linewidth=0.8, linestyle=":")
    axes.set(title=title, xlabel="Recall@10", xlim=(_LEAST_RECALL, 1.002), yscale="log")
    axes.set_ylabel("Queries a second, one at a time on one thread")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path)
