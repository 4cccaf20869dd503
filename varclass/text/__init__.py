"""The text adapter: a tokeniser and data loading. The network and its training are the core's."""
