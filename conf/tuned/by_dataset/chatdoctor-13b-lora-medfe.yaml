defaults: [chatdoctor-13b-medlasa-medfe]
