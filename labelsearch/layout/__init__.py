"""Questions about label maps: filters, painted queries, class weights and explanations."""
