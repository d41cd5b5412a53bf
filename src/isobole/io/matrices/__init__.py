"""Matrices of dose by dose, and of drug by drug."""
