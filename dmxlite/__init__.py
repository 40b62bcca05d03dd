"""An interpreter for DMX, the data mining language of SQL Server Analysis Services."""
