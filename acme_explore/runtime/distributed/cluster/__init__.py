"""One run over several hosts, and the engines that start them."""
