"""What the training rows cover, and what is predicted beyond them."""
