"""The labelled protocol, under the name that the manual gives it."""
