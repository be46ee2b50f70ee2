"""What is concluded from fits: statistics of a population, and checks of the model."""
