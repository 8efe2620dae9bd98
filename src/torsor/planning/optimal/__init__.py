"""Optimal control: iLQR and MPC on a robot's derivatives, and MPPI on batches of worlds."""
