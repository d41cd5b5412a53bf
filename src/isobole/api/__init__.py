"""One public function for each command, composed from the packages below it."""
