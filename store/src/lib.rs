//! Files and object stores behind one URL.
