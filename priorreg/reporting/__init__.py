"""Results in words, tables and figures. Each is written once, as parts that text, notebook and page all render."""
