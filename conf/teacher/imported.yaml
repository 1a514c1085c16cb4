kind: imported
path: ???            # a table or an archive of contexts
