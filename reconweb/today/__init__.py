"""The first page: is anything wrong, and what do I do first?"""
