"""Word vectors: training them on a corpus, and looking a dataset's words up in them."""

from hf_surg.embeddings.vectors import WordVectors, load_vectors

__all__ = ["WordVectors", "load_vectors"]
