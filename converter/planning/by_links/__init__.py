"""Plans by links, each of which says how one tensor of the target is made of the source's."""
