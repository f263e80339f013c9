"""What all algorithms share: their interfaces, and the compiled step that joins their parts."""
