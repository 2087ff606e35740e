//! `avp agent`: fills template Secrets in the destination cluster.
