"""Write a model and its lexicon as the folder that another recogniser loads."""
