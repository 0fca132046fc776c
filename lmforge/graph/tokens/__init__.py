"""Write a build's words in the tokens that an acoustic model outputs."""
