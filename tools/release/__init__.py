"""Building the wheels, proving that each stands alone, and releasing them."""
