name: semrep
path: ???            # the output of `semrep -F` for the questions and their options
