"""From chosen conditions to liquid: layouts, dilutions, transfers and the files for the bench."""
