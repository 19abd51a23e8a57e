"""Explanations, trees and models as text, HTML, SVG and DOT; and the knowledge file that words them."""
