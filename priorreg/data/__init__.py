"""Users' arrays and tables, checked once and turned into finite float64 arrays."""

from priorreg.data.columns import Columns
from priorreg.data.dataset import Dataset, as_dataset
from priorreg.data.target import encode_target

__all__ = ["Columns", "Dataset", "as_dataset", "encode_target"]
