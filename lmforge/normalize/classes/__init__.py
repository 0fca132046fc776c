"""The recognisers: for each class of span, its pattern and the context in which it holds."""
