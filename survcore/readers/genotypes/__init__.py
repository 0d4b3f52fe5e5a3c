"""Files of genotypes, whose variants can be listed without their values, and read in any order."""
