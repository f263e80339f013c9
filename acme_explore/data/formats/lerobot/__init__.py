"""LeRobot's datasets: Parquet files of rows, with videos and metadata beside them."""

INFO = "meta/info.json"
# This package's addition, which LeRobot ignores. Its rows have no place for a final observation.
FINAL_OBSERVATIONS = "meta/final_observations.parquet"
FINAL_OBSERVATIONS_VERSION = 1
FINAL_OBSERVATIONS_KEY = b"acme_explore"  # Of the JSON in that file's own metadata.
