"""What a regression is: priors, likelihoods, bases, the design, and the model that joins them."""
