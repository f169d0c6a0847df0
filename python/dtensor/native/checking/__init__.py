"""`step.check`: what plain JAX computes on one device, and how far from that a result may be."""
