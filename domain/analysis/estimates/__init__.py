"""The roofline model: the least time that an operation can take, with its working."""
