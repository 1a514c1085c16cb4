name: alias
