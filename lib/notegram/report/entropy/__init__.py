"""The report chapter and the terminal summary of `notegram entropy`."""
