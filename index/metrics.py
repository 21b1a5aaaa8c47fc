"""The distances, by number. Importing this does not import numba."""

L2, COSINE, NEGATIVE_INNER_PRODUCT, L1, HAMMING, JACCARD = range(6)
