"""TensorFlow and Keras: their runner and their recipe."""
