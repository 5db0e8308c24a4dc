namespace jobmeter {}
