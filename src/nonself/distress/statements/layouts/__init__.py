"""Each way to lay statements out, read as parts."""
