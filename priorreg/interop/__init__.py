"""Files and other libraries: tables, saved results, scikit-learn fits and penalty conventions."""
