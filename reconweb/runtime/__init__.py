"""How the jobs of `reconweb.jobs` and the web server are run."""
