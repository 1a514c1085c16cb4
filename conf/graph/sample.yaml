# A few facts that ship with the package.
name: sample
format: triples
path: null           # a table of triples, or a folder of edges and nodes, to read instead
relations: null      # a list of those to keep
