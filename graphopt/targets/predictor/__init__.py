"""A model of Paddle Inference on a CPU, releases 2.6 to 3.3. Each fact names the pass or kernel that it imitates."""
