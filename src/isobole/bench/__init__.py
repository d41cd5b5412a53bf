"""From chosen conditions to liquid: layouts, doses, and one module for each dispenser."""
