"""The gate between questions and any teacher."""
