"""What each rule does: it reads its job's files, calls the library, and writes. A module for each rule, by name."""
