"""The one validator of prior data, which training and the `data` commands share."""
