"""The view in a browser, through viser. Users' names never go into the paths of its nodes, where "/" has a meaning."""
