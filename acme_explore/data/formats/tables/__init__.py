"""Tables with named columns and a row for each step, in CSV or Parquet."""
