"""The web inbox: where people sign in, decide waiting actions and look back at them."""
