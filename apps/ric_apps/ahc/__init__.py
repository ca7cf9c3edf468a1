"""Adaptive handover control (AHC), after "AI-Driven Multi-Modal Adaptive Handover Control Optimization for O-RAN".

Section of the paper                                  Module
II-D   Objective as a control utility                 utility, controls
III-A  Mobility mode classification (MC)              mode_classification
III-B  Trajectory prediction (TP)                     trajectory_prediction
III-B  Per-cell RSRP prediction (P-RSRP)              rsrp_prediction, from measurements
III-C  Cell ranker (CR)                               cell_ranker, trained by ppo
IV-A   Offline stage                                  site_model, training, training_runs, guard_training
IV-A   Non-RT processing, and feedback                rapp
IV-A   Policy transfer                                ranking
IV-A   Near-RT execution                              xapp, handover_decision, links, link_networks
Not in the paper: conditional handover                safety_net
"""
