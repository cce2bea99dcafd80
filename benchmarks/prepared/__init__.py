"""An OPC UA server that sends responses which it encoded beforehand, and so costs almost no CPU."""
